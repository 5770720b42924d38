site_name: fastforest
site_description: "Predict with trained tree ensembles: the source library's answers, far faster"

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - installing.md
  - Predicting:
      - models.md
      - estimators.md
      - pipelines.md
      - meta-estimators.md
      - inputs.md
      - lightgbm.md
      - xgboost.md
      - catboost.md
      - onnx.md
      - explaining.md
  - In production:
      - deployment.md
      - serving.md
      - command-line.md
      - integrations.md
  - Speed:
      - tuning.md
      - performance.md
      - benchmarks.md
  - How it works:
      - architecture.md
      - kernels.md
      - file-format.md
  - api.md

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
              warnings: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_source: false
