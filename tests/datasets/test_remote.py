import json

import pandas as pd


def test_files_in_a_bucket_are_loaded_saved_and_queried(project, s3):
    s3.put({"orders/01.csv": "id,qty\n007,4\n", "kedro.csv": "id;n\n007;1\n"})
    project.write("conf/credentials.yml", json.dumps({"bucket": s3.credentials}))
    project.declare(f"""
        orders: {{type: csv, filepath: "{s3.url}/orders/{{month}}.csv", credentials: bucket}}
        totals: {{type: parquet, filepath: "{s3.url}/totals.parquet", credentials: bucket}}
        kedro:
          type: pandas.CSVDataset
          filepath: {s3.url}/kedro.csv
          load_args: {{sep: ";"}}
          credentials: bucket
    """)
    catalog = project.open()
    assert not catalog.exists("totals")
    catalog.save("totals", pd.concat(catalog.load("orders")))
    assert project.run("query", "from totals", "--format", "csv").lines == ["month,id,qty", "01,007,4"]
    assert catalog.load("kedro").to_dict("list") == {"id": [7], "n": [1]}
    assert catalog.load("orders", key="01", as_="path").read_text() == "id,qty\n007,4\n"
