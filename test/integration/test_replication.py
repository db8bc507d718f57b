"""Standbys and subscribers get real documents."""

import psycopg
import pytest

from harness import documents
from harness.documents import assert_holds, assert_sound, insert, total, value, wait_until


def test_a_hot_standby_answers_queries_and_can_be_promoted(make_cluster):
    primary = make_cluster({"wal_consistency_checking": "all"})
    standby = make_cluster(start=False)
    with primary.create_database("lake") as db:
        documents.create(db, days=2, materialized=True)
        insert(db, range(300))
        primary.run("pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "-D", standby.data)
        standby.start()
        with standby.connect("lake") as reader:
            for change, numbers in (
                (documents.insertion(range(300, 600)), range(600)),
                ("DELETE FROM docs WHERE int4(data -> 'n') < 50", range(50, 600)),
                ("SELECT jsonlake.compact('docs')", range(50, 600)),
            ):
                db.execute(change)
                wait_until(reader, f"pg_last_wal_replay_lsn() >= '{value(db, 'SELECT pg_current_wal_flush_lsn()')}'")
                assert_sound(reader, numbers)
                assert total(reader, "documents") == len(numbers)
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                reader.execute("SELECT jsonlake.compact('docs')")

            assert value(reader, "SELECT pg_promote()")
            insert(reader, range(600, 700))
            assert_sound(reader, range(50, 700))


@pytest.mark.parametrize("into_collection", [False, True], ids=["into_table", "into_collection"])
def test_a_subscriber_receives_documents(make_cluster, folder, into_collection):
    cluster = make_cluster({"wal_level": "logical", "wal_retrieve_retry_interval": "50ms"})
    with cluster.create_database("source") as db, cluster.create_database("copy") as subscriber:
        documents.create(db, days=2)
        insert(db, range(300))
        db.execute("SELECT jsonlake.compact('docs')")
        documents.create(subscriber, days=2, materialized=into_collection)
        if into_collection:
            # Replication makes no partitions.
            insert(subscriber, range(2))
            subscriber.execute("TRUNCATE docs")
        else:
            subscriber.execute(
                "DROP TABLE docs; CREATE TABLE docs (_id text PRIMARY KEY, document_date date, data jsonb)"
            )

        db.execute("CREATE PUBLICATION lake FOR TABLE docs WITH (publish_via_partition_root)")
        db.execute("SELECT pg_create_logical_replication_slot('lake', 'pgoutput')")
        subscriber.execute(f"""
            CREATE SUBSCRIPTION lake CONNECTION 'host={cluster.folder} dbname=source user=postgres'
            PUBLICATION lake WITH (create_slot = false)""")
        wait_until(subscriber, "count(*) = 300 FROM docs")

        insert(db, range(300, 600))
        path = folder / "more.json"
        db.execute(f"COPY (SELECT document(n) FROM generate_series(600, 899) n) TO '{path}'")
        db.execute(f"SELECT jsonlake.load('docs', '{path}')")
        db.execute("SELECT jsonlake.compact('docs')")
        assert total(db, "inline_documents") == 0
        # This leaves `data` alone, and so has only a reference to go by.
        db.execute("UPDATE docs SET _id = _id")
        db.execute("ALTER TABLE docs ALTER data TYPE jsonb USING data || '{}'")
        db.execute("DELETE FROM docs WHERE int4(data -> 'n') < 50")

        wait_until(subscriber, "NOT EXISTS (SELECT FROM docs WHERE _id = 'id0')")
        (assert_sound if into_collection else assert_holds)(subscriber, range(50, 900))


def test_a_subscriber_to_all_tables_gets_the_rows_of_a_view_once(make_cluster):
    cluster = make_cluster({"wal_level": "logical", "wal_retrieve_retry_interval": "50ms"})
    with cluster.create_database("source") as db, cluster.create_database("copy") as subscriber:
        for side in (db, subscriber):
            documents.create(side, materialized=True)
            insert(side, range(10))
        subscriber.execute("TRUNCATE docs")
        db.execute("CREATE PUBLICATION lake FOR ALL TABLES")
        db.execute("SELECT pg_create_logical_replication_slot('lake', 'pgoutput')")
        subscriber.execute(f"""
            CREATE SUBSCRIPTION lake CONNECTION 'host={cluster.folder} dbname=source user=postgres'
            PUBLICATION lake WITH (create_slot = false)""")
        wait_until(subscriber, "bool_and(srsubstate = 'r') FROM pg_subscription_rel")

        insert(db, range(10, 20))
        db.execute("DELETE FROM docs WHERE _id = 'id0'")
        wait_until(subscriber, "count(*) = 19 FROM docs")
        assert_sound(subscriber, range(1, 20))
