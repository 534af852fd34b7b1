//! Locking without a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A poisoned lock still holds usable data here, and a second panic would help nobody.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
