//! Findings about admission, scheduling, storage and the other things that a cluster does with a pod.
