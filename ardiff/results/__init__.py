"""The files in which the stages store their results."""
