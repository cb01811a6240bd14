//! The servers that one trial talks to: its own services, and the addresses in `forward`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;

use crate::error::{Error, Result};
use crate::gateway::{Forward, Gateway};
use crate::input::service::Service;
use crate::plan::Plan;
use crate::runtime::RUNTIME;
use crate::sandbox::{Relay, RunningService};
use crate::trial::Resources;
use crate::util::sync::locked;
use crate::verdict::KeptServices;

#[derive(Default)]
pub struct Services(Vec<Started>);

/// Removes services when it is dropped.
struct RemovalGuard(Mutex<Services>);

impl Drop for RemovalGuard {
    fn drop(&mut self) {
        let services = std::mem::take(&mut *locked(&self.0));
        if services.0.is_empty() {
            return;
        }
        // The test's own runtime, if it has one, may be shutting down.
        let (done, is_done) = std::sync::mpsc::channel();
        RUNTIME.spawn(async move {
            services.remove().await;
            let _ = done.send(());
        });
        let _ = is_done.recv_timeout(Duration::from_secs(20));
    }
}

struct Started {
    name: String,
    port: u16,
    running: Box<dyn RunningService>,
}

impl Services {
    /// Starts the plan's services side by side, and opens all its ports in the sandbox.
    /// What has started is kept even after an `Err`, for [`Services::remove`].
    pub async fn connect(
        &mut self,
        resources: &Resources,
        plan: &Plan,
        relay: &Relay,
        gateway: &Gateway,
    ) -> Result<()> {
        let starting =
            plan.case.services().map(|(name, service)| start(resources, plan, name, service));
        let mut outcome = Ok(());
        for started in join_all(starting).await {
            outcome = outcome.and(started.map(|started| self.0.push(started)));
        }
        outcome?;
        let of_services = self.0.iter().map(|started| Forward {
            port: started.port,
            address: started.running.address(),
            service: Some(started.name.clone()),
        });
        let mut forwards = Vec::from_iter(of_services);
        for (port, address) in &plan.forward {
            forwards.push(Forward { port: *port, address: address.clone(), service: None });
        }
        for forward in forwards {
            let port = forward.port;
            gateway.add_forward(forward);
            relay.forward(port).await?;
        }
        Ok(())
    }

    /// The HOST:PORT of each, by its name.
    pub fn addresses(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|started| (started.name.clone(), started.running.address())).collect()
    }

    pub fn keep(self) -> KeptServices {
        KeptServices {
            addresses: self.addresses(),
            guard: Arc::new(RemovalGuard(Mutex::new(self))),
        }
    }

    /// `Err` if one has ended. That can fail a check, or make a negative one hold.
    pub async fn require_running(&self) -> Result<()> {
        for Started { name, running, .. } in &self.0 {
            if let Some(ending) = running.ending().await {
                return Err(Error::input(format!(
                    "the service {name} stopped during the trial: {ending}"
                ))
                .remedy(
                    "run `skilljig show` to see whether the agent stopped the service; if \
                     not, check the service's `env` and `command`",
                ));
            }
        }
        Ok(())
    }

    pub async fn remove(self) {
        join_all(self.0.into_iter().map(|started| started.running.remove())).await;
    }
}

async fn start(
    resources: &Resources,
    plan: &Plan,
    name: &str,
    service: &Service,
) -> Result<Started> {
    tracing::debug!(name, image = service.image.text, "starting a service");
    let runner = resources.backend().await?.runner;
    let image = resources.service_image(plan, name, service).await?;
    let running = runner.start_service(service, &image, &resources.owner()).await;
    let running = running.map_err(|error| error.context(format!("the service {name}")))?;
    Ok(Started { name: name.to_owned(), port: service.port.get(), running })
}
