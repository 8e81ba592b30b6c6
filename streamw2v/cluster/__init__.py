"""One model from many machines. Only `ray_crew` knows of Ray; docs/cluster.md has the design."""
