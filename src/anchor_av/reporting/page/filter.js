const form = document.getElementById("filter");
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  const words = form.elements.words.value.toLowerCase();
  const kind = form.elements.kind.value;
  for (const item of document.querySelectorAll(".item")) {
    const replies = [...item.querySelectorAll(".reply")];
    for (const reply of replies) {
      reply.hidden = kind !== "" && !reply.dataset.kinds.split(" ").includes(kind);
    }
    item.hidden = replies.every((reply) => reply.hidden) || !item.textContent.toLowerCase().includes(words);
  }
});
