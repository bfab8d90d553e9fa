repos:
  - repo: .
    rev: HEAD
    hooks:
      - id: anarres-manifest
      - id: anarres-describe
