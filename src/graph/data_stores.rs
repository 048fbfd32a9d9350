//! The resource types whose destruction loses data that no apply brings back.

const DATA_STORES: &[&str] = &[
    "aws_backup_vault",
    "aws_cloudhsm_v2_cluster",
    "aws_codecommit_repository",
    "aws_cognito_user_pool",
    "aws_db_instance",
    "aws_directory_service_directory",
    "aws_docdb_cluster",
    "aws_docdbelastic_cluster",
    "aws_dsql_cluster",
    "aws_dynamodb_table",
    "aws_ebs_volume",
    "aws_efs_file_system",
    "aws_elasticsearch_domain",
    "aws_fsx_lustre_file_system",
    "aws_fsx_ontap_file_system",
    "aws_fsx_ontap_volume",
    "aws_fsx_openzfs_file_system",
    "aws_fsx_openzfs_volume",
    "aws_fsx_windows_file_system",
    "aws_glacier_vault",
    "aws_keyspaces_table",
    "aws_kms_external_key",
    "aws_kms_key",
    "aws_lightsail_database",
    "aws_memorydb_cluster",
    "aws_msk_cluster",
    "aws_msk_serverless_cluster",
    "aws_neptune_cluster",
    "aws_neptunegraph_graph",
    "aws_opensearch_domain",
    "aws_opensearchserverless_collection",
    "aws_qldb_ledger",
    "aws_rds_cluster",
    "aws_redshift_cluster",
    "aws_redshiftserverless_namespace",
    "aws_s3_bucket",
    "aws_s3_directory_bucket",
    "aws_s3tables_table",
    "aws_s3tables_table_bucket",
    "aws_timestreaminfluxdb_db_instance",
    "aws_timestreamwrite_table",
    "azurerm_cosmosdb_account",
    "azurerm_cosmosdb_postgresql_cluster",
    "azurerm_data_protection_backup_vault",
    "azurerm_key_vault",
    "azurerm_key_vault_managed_hardware_security_module",
    "azurerm_kusto_cluster",
    "azurerm_managed_disk",
    "azurerm_mariadb_server",
    "azurerm_mongo_cluster",
    "azurerm_mssql_database",
    "azurerm_mssql_managed_database",
    "azurerm_mssql_managed_instance",
    "azurerm_mysql_flexible_server",
    "azurerm_mysql_server",
    "azurerm_netapp_volume",
    "azurerm_postgresql_flexible_server",
    "azurerm_postgresql_server",
    "azurerm_recovery_services_vault",
    "azurerm_storage_account",
    "azurerm_storage_data_lake_gen2_filesystem",
    "azurerm_synapse_sql_pool",
    "google_alloydb_cluster",
    "google_backup_dr_backup_vault",
    "google_bigquery_dataset",
    "google_bigquery_table",
    "google_bigtable_instance",
    "google_compute_disk",
    "google_compute_region_disk",
    "google_filestore_instance",
    "google_firestore_database",
    "google_healthcare_dataset",
    "google_kms_crypto_key",
    "google_managed_kafka_cluster",
    "google_netapp_volume",
    "google_parallelstore_instance",
    "google_spanner_database",
    "google_sql_database_instance",
    "google_storage_bucket",
    "kubernetes_persistent_volume",
    "kubernetes_persistent_volume_claim",
];

pub fn is_data_store(resource_type: &str) -> bool {
    DATA_STORES.contains(&without_version(resource_type))
}

/// A type without an ending such as `_v1` or `_v2beta2`, by which providers tell versions of one thing apart.
pub fn without_version(resource_type: &str) -> &str {
    let is_version = |ending: &str| ending.starts_with(|c: char| c.is_ascii_digit()) && !ending.contains('_');
    resource_type.rsplit_once("_v").filter(|(_, ending)| is_version(ending)).map_or(resource_type, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::is_data_store;

    #[test]
    fn a_version_at_the_end_of_a_type_makes_no_difference() {
        let stores = ["kubernetes_persistent_volume_claim_v1", "aws_glacier_vault", "aws_cloudhsm_v2_cluster"];
        assert!(stores.into_iter().all(is_data_store));
        assert!(
            !["aws_s3_bucket_versioning", "aws_glacier_vault_lock", "kubernetes_service_v1"]
                .into_iter()
                .any(is_data_store)
        );
    }
}
