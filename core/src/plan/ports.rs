//! The ports of a sandbox that lead out of it: those of `services` and of `forward`.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use crate::case::Case;
use crate::error::Error;
use crate::input::source::{Mistake, Word};
use crate::sandbox::Port;
use crate::util::text::pattern;

const MAX_PORTS: usize = 32;

/// The HOST:PORT of each of the case's `forward` ports. `Err` also for a mistake in its services.
pub(super) fn forwarded(case: &Case) -> Result<BTreeMap<u16, String>, Mistake> {
    let mut owners = BTreeMap::new();
    for (name, service) in case.services() {
        if !pattern!(r"^[\w][\w./:@-]*$").is_match(&service.image) {
            let error = Error::input(format!("`{}` is not a valid image name", service.image));
            return Err(service.image.blame(error.remedy("write one such as `postgres:17`")));
        }
        let owner = format!("the service {name}");
        take(&mut owners, service.port.get(), owner, &service.image)?;
    }
    let mut targets = BTreeMap::new();
    for (port, target) in case.sandbox.forward.iter().flatten() {
        let number = port.parse::<NonZeroU16>().map_err(|_| {
            let error = Error::input(format!("`{port}` is not a valid port"));
            target.blame(
                error.remedy("write a number from 1 to 65535, as in `5432: localhost:15432`"),
            )
        })?;
        let far_port = pattern!(r"^(?:[\w.-]+|\[[\w:.%]+\]):(\d+)$").captures(target);
        if far_port.is_none_or(|found| found[1].parse::<NonZeroU16>().is_err()) {
            let error = Error::input(format!("`{target}` is not a valid address"));
            return Err(target.blame(error.remedy("write HOST:PORT, such as `localhost:15432`")));
        }
        take(&mut owners, number.get(), format!("the `forward` to {target}"), target)?;
        targets.insert(number.get(), target.text.clone());
    }
    Ok(targets)
}

fn take(
    owners: &mut BTreeMap<u16, String>,
    port: u16,
    owner: String,
    at: &Word,
) -> Result<(), Mistake> {
    if owners.len() == MAX_PORTS {
        let error = Error::input(format!(
            "a case can have at most {MAX_PORTS} services and forwarded ports"
        ));
        return Err(at.blame(error.remedy("split the case into smaller cases")));
    }
    let earlier = match Port::of(port) {
        Port::Forwarded(_) => owners.insert(port, owner),
        Port::Model | Port::Proxy => Some("skilljig itself".to_owned()),
    };
    let Some(earlier) = earlier else { return Ok(()) };
    let error = Error::input(format!("port {port} of the sandbox is already used by {earlier}"));
    Err(at.blame(error.remedy(
        "choose another port; for a service, you can change the port with its `env` or `command`",
    )))
}
