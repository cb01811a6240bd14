//! How the GitHub action gets a release's binary.

use crate::support::Project;

#[test]
fn a_release_is_taken_only_with_its_checksum_and_a_missing_one_is_left_to_the_build() {
    let project = Project::new();
    let fetch = format!("bash {}/action/fetch.sh file://$PWD/v1 bin", env!("CARGO_MANIFEST_DIR"));
    project.sh(&fetch).exits(0).says(&["built from its source"]);

    project.write("v1/skilljig", "#!/bin/sh\necho released\n");
    let pack = "(cd v1 && tar -czf skilljig-$(uname -m)-unknown-linux-gnu.tar.gz skilljig)";
    project.sh(&format!("{pack}; cd v1; sha256sum skilljig-* >SHA256SUMS")).exits(0);
    project.sh(&format!("{fetch}; bin/skilljig; rm -r bin")).exits(0).says(&["released"]);

    project.write("v1/skilljig", "#!/bin/sh\necho replaced\n");
    project.sh(&format!("{pack}; {fetch}")).exits(1).says(&["checksum"]);
    assert!(!project.path("bin/skilljig").exists());
}
