# The Python half of the API reference, for scripts/reference.
site_name: Weft API reference
docs_dir: pages
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
nav:
  - weft: index.md
  - weft.torch: torch.md
  - C++: cpp/annotated.html
validation:
  nav: {not_found: ignore} # Doxygen writes those pages afterwards
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../python]
          options:
            allow_inspection: false
            filters: ["!^_", "^__(getitem|iter|len)__$"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_signature_annotations: true
            show_source: false
            docstring_options: {warnings: false}
