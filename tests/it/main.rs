//! Tests that run the real binary, in one executable so that it is linked once and shares one cluster.

pub mod support;
mod testbed;
