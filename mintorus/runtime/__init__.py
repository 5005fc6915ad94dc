"""What every layer needs: arrays, checks of settings, limits, progress, threads and the disk."""
