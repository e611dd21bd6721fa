"""Pure functions on arrays, from bursts to clusters, stages, iterations and regions."""
