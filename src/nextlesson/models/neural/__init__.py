"""What the networks share. Only `training` imports PyTorch: answering runs the same forward pass on numpy."""
