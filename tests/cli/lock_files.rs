//! A provider lock file that a plain `init` accepts works. It is never rewritten, and no pinned version floats.

use crate::support::*;

on_both_engines!(
    a_change_may_add_one_provider_and_drop_another,
    a_pin_that_cannot_be_met_is_never_passed_over,
    a_lock_file_from_another_platform_works
);

const LOCK_FILE: &str = "app/.terraform.lock.hcl";
const PET: &str = "resource \"random_pet\" \"it\" {}\n";
const CLOCK: &str = "resource \"time_static\" \"it\" {}\n";

fn a_change_may_add_one_provider_and_drop_another(s: Sandbox) {
    s.stack("app", &[], &[PET.into()]);
    s.deploy(&["app"]);
    let committed = s.text(LOCK_FILE);
    s.edit("app", PET, CLOCK);
    s.runbook(&["app, allow: {destroy: [random_pet.it]}"], "");
    s.tforch("run change.yaml").exits(4).blames("no-lock-file", "app").says("hashicorp/time");
    s.run().exits(0);
    assert_eq!(s.text(LOCK_FILE), committed);
    assert_eq!(s.git("status --porcelain"), "M app/main.tf");
}

fn a_pin_that_cannot_be_met_is_never_passed_over(s: Sandbox) {
    s.write(".git/info/exclude", ".terraform.lock.hcl\n");
    s.stack("app", &[], &[PET.into()]);
    s.deploy(&["app"]);
    s.add("app", &[resource("queue", "")]);
    s.runbook(&["app"], "");
    let (ignored, pinned) = (s.text(LOCK_FILE), s.text(LOCK_FILE).replace("version = \"", "version = \"10"));
    s.write(LOCK_FILE, &pinned);
    s.refuses(2).blames("no-access", "app");
    assert_eq!(s.text(LOCK_FILE), pinned);
    s.write(LOCK_FILE, &ignored);
    s.run().exits(0);
    assert_eq!(s.text(LOCK_FILE), ignored);
}

fn a_lock_file_from_another_platform_works(s: Sandbox) {
    // A registry offers archives, whose checksums are all that another platform's `init` records for this one.
    let mirror = s.text("../engine.tfrc").split('"').nth(1).unwrap().to_owned();
    let checksum = s.shell(&format!(
        r#"cd "{mirror}"/registry.terraform.io/hashicorp/time/*/*
        name=terraform-provider-time_$(basename "${{PWD%/*}}")_${{PWD##*/}}.zip
        git init --quiet --bare "$HOME/packer"; export GIT_DIR="$HOME/packer" GIT_WORK_TREE=.
        git -c core.compression=0 add .; git archive -0 -o "$HOME/$name" "$(git write-tree)"
        for host in registry.terraform.io registry.opentofu.org; do
          mkdir -p "$HOME/zips/$host/hashicorp/time"; ln "$HOME/$name" "$HOME/zips/$host/hashicorp/time"
        done
        echo "$HOME/$name""#
    ));
    let digest = <sha2::Sha256 as sha2::Digest>::digest(std::fs::read(checksum).unwrap());
    let checksum: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    s.replace("../engine.tfrc", &mirror, &format!("{}/zips", s.home.display()));
    s.stack("app", &[], &[CLOCK.into()]);
    s.deploy(&["app"]);
    let head = s.text(LOCK_FILE).split("hashes").next().unwrap().to_owned();
    s.write(LOCK_FILE, format!("{head}hashes = [\n\"h1:{}=\",\n\"zh:{checksum}\",\n]\n}}\n", "A".repeat(43)));
    s.commit("Lock on another platform");
    s.add("app", &[resource("queue", "")]);
    s.runbook(&["app"], "");
    s.run().exits(0).lacks("no-lock-file");
    assert_eq!(s.git("status --porcelain"), "M app/main.tf");
}
