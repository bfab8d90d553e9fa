# Both always run: any file can change an environment, and a commit that only deletes matches no `files:`.
# Both are verbose, for a hook that passes may still have a warning; otherwise they print nothing.
- id: anarres-manifest
  name: anarres manifests
  description: Check every anarres.toml without running any environment.
  entry: anarres check --staged --manifests-only
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
- id: anarres-describe
  name: anarres drift
  description: Regenerate each snapshot, and fail on drift in interface or behaviour.
  entry: anarres check --staged --fix --trace-budget 5
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
