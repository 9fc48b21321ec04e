"""What both models share: commands, configs, the run folder, the training loop and export."""

from run_harness.errors import UserError

__all__ = ["UserError"]
