"""The cones, as an interior point and the proof see them."""
