"""Files to labelled, grouped frames: the cache, splits and thinning."""
