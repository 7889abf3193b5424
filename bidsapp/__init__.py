"""The boldsift command: parser, dry run, execution, exit codes and demo."""
