site_name: paranet-jax
site_description: Paraphrasing and paraphrase scoring, in JAX

theme:
  name: material
  font: false # Nothing is loaded from other hosts.
  features: [navigation.sections, content.code.copy]

nav:
  - index.md
  - Tutorial:
      - tutorial/first-steps.md
      - tutorial/augmenting.md
  - How-to guides:
      - how-to/paraphrasing.md
      - how-to/augmenting.md
      - how-to/adapters.md
      - how-to/critic.md
      - how-to/scoring.md
      - how-to/opus-mt.md
      - how-to/evaluating.md
      - how-to/training.md
      - how-to/training-data.md
      - how-to/versions.md
      - how-to/launching.md
      - how-to/accelerators.md
      - how-to/lexicons.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/configuration.md
      - reference/files.md
      - reference/limits.md
      - reference/rubric.md
  - Explanation:
      - explanation/method.md
      - explanation/quality.md
      - explanation/pivot-quality.md
      - explanation/results.md
      - explanation/performance.md
      - explanation/architecture.md
  - contributing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            inherited_members: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
