//! Whether a namespace has what docs/kubernetes.yaml gives it.

use futures_util::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicySpec};
use kube::Api;
use kube::api::{ListParams, PostParams};
use kube::core::{Selector, SelectorExt};

use super::Cluster;
use super::cluster::ask;
use super::manifest::LABEL;
use crate::error::{Error, Result};

const REMEDY: &str =
    "apply docs/kubernetes.yaml from skilljig's source, as docs/advanced/clusters.md shows";
/// Each has its group, its resource and its verb. An `exec` takes `create` from Kubernetes 1.35 on.
const RIGHTS: [(&str, &str, &str); 9] = [
    ("batch", "jobs", "create"),
    ("batch", "jobs", "patch"),
    ("batch", "jobs", "delete"),
    ("", "pods", "list"),
    ("", "pods", "watch"),
    ("", "pods", "delete"),
    ("", "pods/exec", "get"),
    ("", "pods/exec", "create"),
    ("", "events", "list"),
];

pub(super) async fn require_rights(cluster: &Cluster) -> Result<()> {
    let lacking = try_join_all(RIGHTS.map(|right| lacking(cluster, right))).await?;
    let lacking = Vec::from_iter(lacking.into_iter().flatten());
    if lacking.is_empty() {
        return Ok(());
    }
    let message = format!(
        "in the namespace {}, you do not have permission to {}",
        cluster.namespace,
        lacking.join(", ")
    );
    Err(Error::unmeasured(message).remedy(format!("check SKILLJIG_NAMESPACE, or {REMEDY}")))
}

/// The right in words, if the user does not have it.
async fn lacking(
    cluster: &Cluster,
    (group, path, verb): (&str, &str, &str),
) -> Result<Option<String>> {
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let right = ResourceAttributes {
        namespace: Some(cluster.namespace.clone()),
        group: Some(group.to_owned()),
        resource: Some(resource.to_owned()),
        subresource: Some(subresource.to_owned()),
        verb: Some(verb.to_owned()),
        ..Default::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(right), ..Default::default() };
    let question = SelfSubjectAccessReview { spec, ..Default::default() };
    let reviews = Api::all(cluster.client.clone());
    let answer =
        ask("check your permissions", reviews.create(&PostParams::default(), &question)).await?;
    let is_allowed = answer.status.is_some_and(|status| status.allowed);
    Ok((!is_allowed).then(|| format!("{verb} {path}")))
}

/// That a policy is there does not show that the cluster enforces it.
pub(super) async fn require_network_policy(cluster: &Cluster) -> Result<()> {
    let policies = cluster.api::<NetworkPolicy>();
    let policies = ask("list NetworkPolicies", policies.list(&ListParams::default())).await?;
    let specs = policies.items.into_iter().filter_map(|policy| policy.spec);
    let ours = Vec::from_iter(specs.filter(selects_our_pods));
    let mut kinds = ours.iter().flat_map(|spec| spec.policy_types.iter().flatten());
    // Policies add up, so one with a rule opens what another closes.
    let has_a_rule = ours.iter().any(|spec| spec.egress.as_ref().is_some_and(|it| !it.is_empty()));
    if kinds.any(|kind| kind == "Egress") && !has_a_rule {
        return Ok(());
    }
    let consequence = if cluster.closes_network {
        "only skilljig's filter inside each pod keeps agents off the network"
    } else {
        "agents can reach the network"
    };
    Err(Error::input(format!(
        "no NetworkPolicy denies all egress from skilljig's pods, so {consequence}"
    ))
    .remedy(REMEDY))
}

fn selects_our_pods(spec: &NetworkPolicySpec) -> bool {
    let labels = [(LABEL.0.to_owned(), LABEL.1.to_owned())].into();
    let selector = spec.pod_selector.clone().unwrap_or_default();
    Selector::try_from(selector).is_ok_and(|selector: Selector| selector.matches(&labels))
}
