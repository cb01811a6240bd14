//! What a pod's status, or a warning about it, means for the trial that waits for it.

use k8s_openapi::api::core::v1::{ContainerState, Pod};

use super::cluster::ALLOW_NETWORK;
use crate::error::Error;
use crate::util::text::pattern;

#[derive(Debug)]
pub(super) enum PodState {
    Starting,
    Running,
    /// For a reason that can pass, such as a full quota.
    Waiting(String),
    CannotPull(String),
    /// Another pod may fare better.
    Lost(String),
    /// Every pod of this image would meet the same.
    Refused(Error),
}

impl PodState {
    pub fn of(pod: &Pod, closes_network: bool) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        if closes_network && has_sidecar(pod) {
            return Self::Refused(
                Error::input("the cluster added a container to the pod, through which the agent could reach the network")
                    .remedy(format!("turn off sidecar injection for the namespace, or set {ALLOW_NETWORK}=1")),
            );
        }
        if pod.metadata.deletion_timestamp.is_some() {
            return Self::Lost("it was evicted".to_owned());
        }
        let container =
            status.container_statuses.into_iter().flatten().find(|it| it.name == "sandbox");
        let container = container.and_then(|it| it.state).unwrap_or_default();
        if matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")) {
            let last_words = container.terminated.and_then(|it| it.message.or(it.reason));
            return Self::Lost(status.message.or(last_words).unwrap_or("it ended".to_owned()));
        }
        let mut conditions = status.conditions.into_iter().flatten();
        match conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False") {
            Some(unscheduled) => Self::Waiting(unscheduled.message.unwrap_or_default()),
            None => Self::of_container(container),
        }
    }

    fn of_container(state: ContainerState) -> Self {
        if state.running.is_some() {
            return Self::Running;
        }
        let waiting = state.waiting.unwrap_or_default();
        let message = waiting.message.unwrap_or_default();
        match waiting.reason.as_deref() {
            Some("ErrImagePull" | "ImagePullBackOff") => Self::CannotPull(message),
            Some("InvalidImageName" | "CreateContainerConfigError") => {
                Self::Refused(Error::input(format!("the pod cannot start: {message}")))
            }
            _ => Self::Starting,
        }
    }

    /// A Job is accepted even if its pod will not be, and only its events say so.
    pub fn of_warning(message: String) -> Self {
        let remedy = if message.contains("violates PodSecurity") {
            "a case whose scaffold has `user = \"root\"` needs a namespace with the Pod Security \
             level `baseline`"
        } else if message.contains("must specify") {
            "add a LimitRange to the namespace that sets a default for that resource"
        } else if pattern!("denied (the )?request|is invalid|(maximum|minimum) .* usage")
            .is_match(&message)
        {
            "use a namespace without that rule"
        } else {
            return Self::Waiting(message);
        };
        Self::Refused(
            Error::input(format!("the cluster refuses the pod: {message}")).remedy(remedy),
        )
    }
}

fn has_sidecar(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| {
        let mut early = spec.init_containers.iter().flatten();
        spec.containers.len() > 1 || early.any(|it| it.restart_policy.is_some())
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn waiting(reason: &str) -> Value {
        let state = json!({"waiting": {"reason": reason, "message": "why"}});
        json!({"status": {"containerStatuses": [{"name": "sandbox", "state": state}]}})
    }

    #[rstest]
    #[case(waiting("ContainerCreating"), "Starting")]
    #[case(waiting("ImagePullBackOff"), "CannotPull(\"why\")")]
    #[case(waiting("CreateContainerConfigError"), "Refused(the pod cannot start: why)")]
    #[case(json!({"status": {"phase": "Failed", "message": "low on memory"}}), "Lost(\"low on memory\")")]
    #[case(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), "Lost(\"it was evicted\")")]
    #[case(
        json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]}}),
        "Waiting(\"no room\")"
    )]
    #[case(
        json!({"spec": {"containers": [{"name": "sandbox"}, {"name": "proxy"}]}}),
        "Refused(the cluster added a container"
    )]
    fn a_status_tells_whether_to_wait_start_again_or_give_up(
        #[case] pod: Value,
        #[case] start: &str,
    ) {
        let state = format!("{:?}", PodState::of(&serde_json::from_value(pod).unwrap(), true));
        assert!(state.starts_with(start), "{state}");
    }
}
