//! Views of what a running pod is given and does: probes, mounts and variables.
