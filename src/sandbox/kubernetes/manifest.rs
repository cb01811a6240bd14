//! The Job of one trial, as plain data.

use serde_json::{Value, json};

use crate::sandbox::backend::{MEMORY_BYTES, ROOT_CAPABILITIES};
use crate::sandbox::relay::Duties;
use crate::sandbox::{Image, Relay};

/// On every Job and pod of ours.
pub(super) const LABEL: (&str, &str) = ("app.kubernetes.io/name", "skilljig");
/// Its value is the Job's name.
pub(super) const JOB_LABEL: &str = "app.kubernetes.io/instance";
/// A Job that has no harness yet ends after this long, unless the harness asks for more.
pub(super) const LEASE_SECONDS: u64 = 60;

pub(super) fn job(
    name: &str,
    image: &Image,
    user_ids: [u32; 2],
    architecture: &str,
    closes_network: bool,
) -> Value {
    let labels = json!({LABEL.0: LABEL.1, JOB_LABEL: name});
    // By default, a pod on a node that has stopped is waited for for five minutes.
    let tolerations = ["not-ready", "unreachable"].map(|state| {
        let key = format!("node.kubernetes.io/{state}");
        json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5})
    });
    let aliases =
        image.host_names.iter().map(|name| json!({"ip": "127.0.0.1", "hostnames": [name]}));
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 0,
            "activeDeadlineSeconds": LEASE_SECONDS,
            "template": {
                "metadata": {
                    "labels": labels,
                    "annotations": {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"},
                },
                "spec": {
                    "restartPolicy": "Never",
                    // Process 1 ignores SIGTERM.
                    "terminationGracePeriodSeconds": 1,
                    "automountServiceAccountToken": false,
                    "enableServiceLinks": false,
                    "hostname": "sandbox",
                    "hostAliases": Vec::from_iter(aliases),
                    "nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture},
                    "tolerations": tolerations,
                    "containers": [container(image, user_ids, closes_network)],
                },
            },
        },
    })
}

fn container(image: &Image, [user, group]: [u32; 2], closes_network: bool) -> Value {
    // Kubernetes expands $(NAME) in a command, and reads $$ as $.
    let command = Relay::command(Duties::Pod { closes_network });
    let command = Vec::from_iter(command.iter().map(|word| word.replace('$', "$$")));
    let variables = image.variables();
    let env = variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let capabilities: &[&str] = if image.is_for_root() { &ROOT_CAPABILITIES } else { &[] };
    json!({
        "name": "sandbox",
        "image": image.id,
        "command": command,
        "workingDir": image.workspace,
        "env": Vec::from_iter(env),
        // The log can only have what the relay says if it fails to start.
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": {
            // An agent mostly waits for its model.
            "requests": {"cpu": "100m", "memory": "512Mi"},
            "limits": {"memory": MEMORY_BYTES.to_string()},
        },
        "securityContext": {
            "runAsUser": user,
            "runAsGroup": group,
            "runAsNonRoot": user != 0,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"], "add": capabilities},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    })
}
