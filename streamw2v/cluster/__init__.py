"""One model from many machines; see docs/cluster.md. Only `ray_scheduler` knows of Ray."""
