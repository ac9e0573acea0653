"""What the stages share: params.yaml, their jobs and their code lists."""
