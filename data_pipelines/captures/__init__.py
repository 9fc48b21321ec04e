"""Photos of one real scene, with their cameras."""
