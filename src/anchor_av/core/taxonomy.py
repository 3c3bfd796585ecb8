"""ANCHOR's categories and domains (Julin, Kundu et al., 2026). The glosses are ours."""

CATEGORY_TAG = "category"
DOMAIN_TAG = "domain"

# What a question is for.
CATEGORIES = {
    "Information Query": "a fact: what, who, where, how many, which sound",
    "Sports": "athletic or outdoor action",
    "Gaming": "play in a video game or in esports",
    "Shopping": "a product, a price or a purchase",
    "Sentiment": "a feeling, an opinion or a tone",
    "Egocentric Agent": "a task seen through the doer's eyes, or its next step",
    "Social Interaction": "what passes between people",
}
# What its video is about.
DOMAINS = {
    "Movies, TV & Animation": "films, series, shows and cartoons",
    "Pets & Animals": "animals, tame or wild",
    "Science & Knowledge": "lessons, experiments and explanations",
    "Life & Practical Skills": "daily life, cooking, crafts and repairs",
    "Humanities & Society": "history, the arts, culture and news",
    "Sports & Adventure": "sport, exercise and the outdoors",
    "Social Trends & Reactions": "vlogs, challenges and reactions",
    "Technology & Gaming": "devices, software and games",
    "Business & Commerce": "products, advertising, trade and money",
}
