//! Windows with the real AWS provider, against moto on loopback. The provider is 1 GB, so `scripts/bench aws` runs this.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::*;

struct Moto(Child);

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

const NETWORK: &str = r#"
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "zone" {
  for_each   = { a = 0 }
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
}
output "vpc_id" { value = aws_vpc.main.id }
output "subnet_ids" { value = { for name, it in aws_subnet.zone : name => it.id } }
output "ranges" { value = toset([for it in aws_subnet.zone : it.cidr_block]) }
"#;
const SECURITY: &str = r#"
resource "aws_security_group" "app" {
  name_prefix = "app"
  description = "First"
  vpc_id      = data.terraform_remote_state.network.outputs.vpc_id
  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = data.terraform_remote_state.network.outputs.ranges
  }
}
output "group_id" { value = aws_security_group.app.id }
"#;
const APP: &str = r#"
resource "aws_network_interface" "app" {
  for_each        = data.terraform_remote_state.network.outputs.subnet_ids
  subnet_id       = each.value
  security_groups = [data.terraform_remote_state.security.outputs.group_id]
}
"#;

fn windows_raise_no_false_alarm(engine: &'static str) {
    let mut s = Sandbox::new(engine);
    // This provider needs more than the limit, and would do little but collect garbage.
    s.environment.retain(|name, _| !name.starts_with("GO"));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = s.command(tool("moto_server"));
    let _moto = Moto(
        server
            .args(["-H", "127.0.0.1", "-p", &port.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until("moto", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let skips = ["credentials_validation", "requesting_account_id", "metadata_api_check"]
        .map(|it| format!("skip_{it} = true\n"));
    let endpoints = ["ec2", "sts", "iam"].map(|service| format!("{service} = \"http://127.0.0.1:{port}\"\n"));
    let provider = format!(
        "provider \"aws\" {{\nregion = \"eu-west-1\"\naccess_key = \"dummy\"\nsecret_key = \"dummy\"\n{}endpoints {{\n{}}}\n}}\n",
        skips.concat(),
        endpoints.concat()
    );
    let stacks = ["network", "security", "app"];
    for (at, code) in [NETWORK, SECURITY, APP].into_iter().enumerate() {
        s.stack(stacks[at], &stacks[..at], &[provider.clone(), code.into()]);
    }
    s.deploy(&stacks);

    s.edit("network", "{ a = 0 }", "{ a = 0, b = 1 }");
    assert_eq!(s.tforch("plan-window --base main -o change.yaml").exits(0).list("steps", "stack"), stacks);
    assert_eq!(s.run().exits(0).list("findings", "code"), ["head-unpublished"]);
    assert_eq!(s.applies(), stacks);
    s.commit("Add a zone");

    s.edit("network", "10.0.0.0/16", "10.1.0.0/16");
    s.runbook(&["network, allow: {replace: ['*']}", "security", "app"], "");
    let group = json!({"stack": "security", "address": "aws_security_group.app"});
    s.refuses(2)
        .finds("unexpected-change", group)
        .says("its vpc_id reads network.vpc_id, which changes, because aws_vpc.main is replaced");
    let ranked = s.tforch("rehearse change.yaml").json();
    assert_eq!([0, 1].map(|step| ranked["steps"][step]["changes"][0]["risk"].clone()), ["network", "network"]);
    s.git("checkout -- .");

    s.write("console/main.tf", format!("{provider}data \"aws_vpc\" \"it\" {{ cidr_block = \"10.0.0.0/16\" }}\nresource \"aws_ec2_tag\" \"it\" {{\nresource_id = data.aws_vpc.it.id\nkey = \"by\"\nvalue = \"hand\"\n}}\n"));
    s.by_hand("console", "apply -auto-approve");
    let drifted = s.tforch("drift network").exits(2).json()["stacks"][0]["differences"][0].clone();
    assert_eq!((&drifted["class"], &drifted["undone"]), (&json!("out-of-band"), &json!(true)));
    s.runbook(&["network"], "");
    s.tforch("rehearse change.yaml").exits(0).says("undoes drift in tags");
    s.by_hand("console", "destroy -auto-approve");

    s.edit("security", "\"First\"", "\"Second\"\nlifecycle { create_before_destroy = true }");
    s.runbook(&["security, allow: {replace: [aws_security_group.app]}", "app"], "");
    s.tforch("rehearse change.yaml")
        .exits(0)
        .blames("destroyed-while-read", "security")
        .lacks("rehearsal-inconclusive");
}

#[test]
#[ignore = "scripts/bench aws runs it"]
fn tofu() {
    windows_raise_no_false_alarm("tofu");
}

#[test]
#[ignore = "scripts/bench aws runs it"]
fn terraform() {
    windows_raise_no_false_alarm("terraform");
}
