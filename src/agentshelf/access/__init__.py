"""What one caller may see and change: mounts, the policy, the view for reading and the draft for writing."""
