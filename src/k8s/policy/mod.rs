//! Views of what admits a pod or refuses it: quotas, limits and security settings.
