site_name: labpoison
site_description: Measure how far a few poisoned labels or graphs can break a graph neural network
strict: true
use_directory_urls: false # The built site also works from a folder, without a server.
exclude_docs: hooks.py
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: readthedocs
  navigation_depth: 2

markdown_extensions:
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            separate_signature: true
            show_source: false

nav:
  - index.md
  - first-steps.md
  - Evaluate:
      - protocol.md
      - datasets.md
      - own-data.md
      - audit.md
      - studies.md
  - Methods:
      - attacks.md
      - max-error.md
      - auto.md
      - defenses.md
      - sift.md
      - certificates.md
      - graph-classification.md
  - Extend:
      - plugins.md
      - architecture.md
  - Measurements:
      - results.md
      - differences.md
      - performance.md
  - Reference:
      - reference/commands.md
      - reference/methods.md
      - reference/core.md
      - reference/subpackages.md
      - reference/plugins.md
      - glossary.md
      - bibliography.md
