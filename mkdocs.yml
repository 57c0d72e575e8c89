site_name: memory_plugins

theme:
  name: material
  font: false  # The site then loads nothing from elsewhere.
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - Add memory to an application:
      - langchain.md
      - langgraph.md
      - llamaindex.md
      - OpenAI and Anthropic SDKs: conversations.md
      - mcp.md
      - hooks.md
      - migrating.md
  - Work with memory:
      - recall.md
      - forgetting.md
      - learning.md
      - lessons.md
      - models.md
      - import-export.md
  - Run it:
      - deployment.md
      - web.md
  - Reference:
      - api.md
      - cli.md
      - guarantees.md
      - benchmarks.md
  - Contribute:
      - architecture.md
      - format.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            filters: ["!^_", "!^model_config$"]
            docstring_options:
              warn_missing_types: false
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_labels: false
            show_source: false
