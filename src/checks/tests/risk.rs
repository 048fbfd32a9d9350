//! How closely a change should be looked at.

use super::fixture::Fixture;
use crate::checks::rank;
use crate::journal::Risk;
use crate::testing::{change, plan};

#[test]
fn the_risk_of_a_change_follows_from_its_type_and_its_action() {
    let settings = "version: 1\nrisks: {data: [own_store], access: [own_key, aws_subnet], network: [own_link]}";
    let step = Fixture::new(&[("net", ""), ("tforch.yaml", settings)], "steps: [{stack: net}]");
    for (actions, kind, expected) in [
        ("delete", "terraform_data", None),
        ("delete", "aws_s3_bucket", Some(Risk::Data)),
        ("delete create", "aws_sqs_queue", Some(Risk::Data)),
        ("update", "aws_s3_bucket", None),
        ("forget", "aws_s3_bucket", None),
        ("update", "aws_iam_role", Some(Risk::Access)),
        ("update", "aws_autoscaling_policy", None),
        ("create", "aws_vpc", Some(Risk::Network)),
        ("create", "aws_api_gateway_stage", None),
        ("create", "google_compute_subnetwork_iam_member", Some(Risk::Access)),
        ("delete", "own_store", Some(Risk::Data)),
        ("update", "own_store", None),
        ("update", "own_key", Some(Risk::Access)),
        ("update", "own_link", Some(Risk::Network)),
        ("update", "aws_subnet", Some(Risk::Access)),
    ] {
        let (lines, _) = step.summary(&plan([change(actions, &format!("{kind}.a"))]));
        assert_eq!(lines[0].risk, expected, "{actions} {kind}");
    }
    assert_eq!(step.summary(&plan([change("no-op", "aws_vpc.a").imported()])).0[0].risk, None);
}

#[test]
fn a_reviewer_sees_the_unknown_first_then_lost_data_then_other_risks() {
    let changes = [
        ("teleport", "plain.a"),
        ("delete create", "aws_s3_bucket.a"),
        ("delete", "aws_vpc.a"),
        ("create", "aws_iam_role.a"),
        ("delete", "plain.b"),
        ("update", "plain.c"),
    ];
    let (mut lines, _) = Fixture::of_step("").summary(&plan(changes.map(|(actions, it)| change(actions, it))));
    lines.reverse();
    lines.sort_by_key(rank);
    assert_eq!(lines.iter().map(|line| line.address.as_str()).collect::<Vec<_>>(), changes.map(|(_, it)| it));
}
