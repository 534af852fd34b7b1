//! Charts behave as under Helm.
