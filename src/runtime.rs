//! The library's own runtime, and what its tasks share.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use tokio::runtime::Runtime;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{AtPath, Error, Result};
use crate::util::stored::open_lock;
use crate::util::sync::locked;

/// Trials run here whatever runtime the caller has, so a blocked test cannot stall a gateway.
pub(crate) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Runtime::new().expect("the system can start threads"));

/// Starts a task that ends when its handle is dropped.
pub(crate) fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> AbortOnDropHandle<T> {
    AbortOnDropHandle::new(RUNTIME.spawn(work))
}

/// Runs `work` on the library's runtime. Dropping the future stops it.
pub(crate) async fn on_own_runtime<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> T {
    spawn(work).await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

/// Waits until no other process holds `path`. The lock ends with the returned file.
pub(crate) async fn wait_for_lock(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let file = open_lock(path)?;
    if file.try_lock().is_ok() {
        return Ok(file);
    }
    on_wait();
    let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await;
    locked.map_err(Error::unmeasured)?.writing(path)
}

/// Values that are made once per key, however many tasks ask at the same time.
pub(crate) struct Memo<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T: Clone> Memo<T> {
    pub fn get(&self, key: &str, make: impl Future<Output = T>) -> impl Future<Output = T> {
        let cell = locked(&self.0).entry(key.to_owned()).or_default().clone();
        // Unboxed, nested futures outgrow a thread's stack in a debug build.
        let make = Box::pin(make);
        async move { cell.get_or_init(|| make).await.clone() }
    }

    /// Like [`Memo::get`], but after a failure the next task tries again.
    pub async fn try_get<E>(
        &self,
        key: &str,
        make: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let cell = locked(&self.0).entry(key.to_owned()).or_default().clone();
        cell.get_or_try_init(|| make).await.cloned()
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
