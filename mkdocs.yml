site_name: anchor-av
theme: readthedocs
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  # The same names for headings as GitHub gives them.
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
nav:
  - README.md
  - Guides: [installing.md, tutorial.md, benchmarks/README.md, own-benchmark.md, audit.md, training.md, publishing.md, python.md, extending.md]
  - Data: [items.md, tables.md, media.md, outside-replies.md, anchor-files.md]
  - Running: [running.md, models.md, gemini-bedrock.md, local-models.md, money.md, clusters.md, conditions.md]
  - Scores: [scores.md, replies.md, judges.md, witness.md, reports.md]
  - Building: [building.md, curating.md, grounding-drafts.md, writing-questions.md, probes.md, art-items.md]
  - The studio: [studio.md, studio-teams.md, studio-runs.md, studio-media.md]
  - Benchmarks:
      - benchmarks/list.md
      - benchmarks/animal-bench.md
      - benchmarks/art.md
      - benchmarks/avqa.md
      - benchmarks/coin.md
      - benchmarks/ego4d.md
      - benchmarks/jointavbench.md
      - benchmarks/lvbench.md
      - benchmarks/maverix.md
      - benchmarks/moviechat.md
      - benchmarks/thumos-14.md
      - benchmarks/video-mme.md
  - Driving: [driving/data.md, driving/annotating.md, driving/studio.md, driving/evaluating.md, driving/metrics.md, driving/training.md]
  - Reference: [commands.md, python-reference.md, python-fields.md, plugins.md, speed.md, papers.md, architecture.md]
