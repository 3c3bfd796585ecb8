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
  - Start: [installing.md, tutorial.md]
  - Evaluate: [benchmarks/README.md, tables.md, outside-replies.md, money.md, audit.md, conditions.md, witness.md, publishing.md, training.md, clusters.md]
  - Use Python: [python.md, extending.md, plugins.md]
  - Build a benchmark: [own-benchmark.md, building.md, writing-questions.md, grounding-drafts.md, probes.md, art-items.md, studio.md, studio-teams.md, studio-runs.md]
  - Driving: [driving/data.md, driving/annotating.md, driving/evaluating.md, driving/metrics.md, driving/training.md]
  - Reference: [running.md, models.md, local-models.md, items.md, media.md, scores.md, replies.md, judges.md, reports.md, commands.md, python-reference.md, python-fields.md]
  - Benchmarks: [benchmarks/list.md, benchmarks/anchor.md, benchmarks/jointavbench.md, benchmarks/art.md, benchmarks/others.md]
  - About: [papers.md, speed.md, architecture.md]
