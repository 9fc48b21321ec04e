"""Pictures of scenes and shapes."""
