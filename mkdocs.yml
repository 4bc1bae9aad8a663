# `mkdocs build` writes site/, and `mkdocs serve` previews it. docs/_site/hooks.py adds the home
# page, the navigation, the examples and the API reference.
site_name: streameval
site_description: Streaming, mergeable evaluation metrics
strict: true
use_directory_urls: false
exclude_docs: /_site/
hooks: [docs/_site/hooks.py]
watch: [README.md, examples, streameval]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would come from another host; Pygments colours the code instead
  navigation_depth: 3
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/.]+'  # so that "interval" finds `metric.interval()`
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [docs/_site/docstrings.py]
            merge_init_into_class: true
            show_bases: false
            show_source: false
            show_overloads: false
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
