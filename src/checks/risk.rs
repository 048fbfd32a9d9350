//! How closely a change should be looked at, from the type of its resource.

use crate::config::{AddressPattern, RiskRules};
use crate::graph::{is_data_store, without_version};
use crate::journal::{ChangeLine, Risk};
use crate::tf::{Action, Change};

/// These hold data too, though seldom enough that `check` would ask for `prevent_destroy`.
const DATA: &[&str] = &[
    "aws_cloudwatch_log_group",
    "aws_codeartifact_repository",
    "aws_ecr_repository",
    "aws_elasticache_cluster",
    "aws_elasticache_replication_group",
    "aws_elasticache_serverless_cache",
    "aws_fsx_*_file_system",
    "aws_kinesis_stream",
    "aws_mq_broker",
    "aws_rds_global_cluster",
    "aws_secretsmanager_secret",
    "aws_sqs_queue",
    "aws_*_snapshot",
    "azurerm_container_registry",
    "azurerm_log_analytics_workspace",
    "azurerm_storage_queue",
    "azurerm_storage_table",
    "azurerm_*_database",
    "azurerm_*_server_database",
    "azurerm_cosmosdb_*_container",
    "azurerm_eventhub",
    "azurerm_key_vault_key",
    "azurerm_key_vault_secret",
    "azurerm_mssql_server",
    "azurerm_redis_cache",
    "azurerm_servicebus_queue",
    "azurerm_servicebus_subscription",
    "azurerm_storage_container",
    "azurerm_storage_share",
    "google_artifact_registry_repository",
    "google_bigtable_table",
    "google_redis_cluster",
    "google_pubsub_subscription",
    "google_redis_instance",
    "google_secret_manager_secret",
    "google_spanner_instance",
    "google_sql_database",
    "kubernetes_namespace",
    "kubernetes_stateful_set",
];
const ACCESS: &[&str] = &[
    "google_bigquery_dataset_access",
    "aws_iam_*",
    "aws_*_policy",
    "aws_*_acl",
    "aws_*_public_access_block",
    "aws_*_permission",
    "aws_kms_grant",
    "aws_ssoadmin_*",
    "aws_organizations_*",
    "aws_eks_access_*",
    "aws_ram_*",
    "google_*_iam_*",
    "google_iam_*",
    "google_service_account*",
    "google_*_access_control",
    "google_org*_policy",
    "azurerm_role_*",
    "azurerm_*_access_policy",
    "azurerm_user_assigned_identity",
    "azurerm_*policy_assignment",
    "azuread_*",
    "kubernetes_*role*",
    "kubernetes_service_account*",
];
/// These end like the others, and grant nothing.
const NOT_ACCESS: &[&str] = &["*scaling_policy", "*lifecycle_policy", "*cache_policy", "aws_network_acl"];
const NETWORK: &[&str] = &[
    "aws_default_*",
    "aws_networkfirewall_*",
    "aws_vpc*",
    "aws_subnet",
    "aws_*security_group*",
    "aws_route*",
    "aws_network_*",
    "aws_*_gateway*",
    "aws_eip*",
    "aws_lb*",
    "aws_alb*",
    "aws_elb",
    "aws_waf*",
    "aws_vpn_*",
    "aws_cloudfront_distribution",
    "google_compute_*network*",
    "google_compute_*firewall*",
    "google_compute_route*",
    "google_compute_*address",
    "google_compute_*forwarding_rule",
    "google_compute_vpn_*",
    "google_compute_security_policy",
    "google_dns_*",
    "google_service_networking_*",
    "azurerm_virtual_network*",
    "azurerm_subnet*",
    "azurerm_network_*",
    "azurerm_*firewall*",
    "azurerm_route*",
    "azurerm_public_ip*",
    "azurerm_nat_gateway*",
    "azurerm_lb*",
    "azurerm_*dns_*",
    "azurerm_private_endpoint",
    "azurerm_application_gateway",
    "azurerm_vpn_*",
    "kubernetes_network_policy*",
    "kubernetes_ingress*",
];

/// The project's own rules come first. An update of a data store leaves its data alone, and is no such risk.
pub fn risk_of(change: &Change, rules: &RiskRules) -> Option<Risk> {
    let kind = change.resource_type();
    let listed = |patterns: &[AddressPattern]| patterns.iter().any(|pattern| pattern.matches(&kind));
    let built_in =
        |patterns: &[&str]| patterns.iter().any(|pattern| AddressPattern::new(pattern).matches(without_version(&kind)));
    let loses_data = change.destroys();
    match () {
        () if matches!(change.action, Action::Move | Action::Import) => None,
        () if loses_data && listed(&rules.data) => Some(Risk::Data),
        () if listed(&rules.access) => Some(Risk::Access),
        () if listed(&rules.network) => Some(Risk::Network),
        () if is_data_store(&kind) || built_in(DATA) => loses_data.then_some(Risk::Data),
        () if built_in(NETWORK) && !kind.starts_with("aws_api_gateway") && !kind.contains("_iam_") => {
            Some(Risk::Network)
        }
        () => (built_in(ACCESS) && !built_in(NOT_ACCESS)).then_some(Risk::Access),
    }
}

/// The order in which a reviewer is shown the changes.
pub fn rank(line: &ChangeLine) -> impl Ord + use<> {
    (line.action != Action::Unknown, line.risk != Some(Risk::Data), line.risk.is_none(), line.action)
}
