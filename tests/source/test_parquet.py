from tests.support.project import counts


def test_duckdb_reads_a_folder_of_parquet_files(project_on):
    project = project_on("duckdb")
    project.source.create().add(3, 0.9, 1).add(2, 0.9, 0).add(1, 0.1, None)
    project.source.execute(f"COPY p TO '{project.folder / 'lake'}' (FORMAT parquet, PARTITION_BY (score))")
    project.configure(source="duckdb://", table=None, query="SELECT * FROM 'lake/*/*.parquet'")
    assert counts(project.window()) == {"tp": 3, "fp": 2, "unlabeled": 1}
