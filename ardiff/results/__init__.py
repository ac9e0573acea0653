"""What the stages store of their candidates and scores."""
