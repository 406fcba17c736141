import java.time.ZoneOffset;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * FlinkSql BROKERS IN OUT CHECKPOINT_SECONDS:
 * one-minute usage rows with two-phase aggregation, exactly once. No running sums, no top list.
 */
public class FlinkSql {
    public static void main(String[] args) throws Exception {
        var sql = StreamTableEnvironment.create(FlinkStream.environment(args[3]));
        sql.getConfig().set("table.optimizer.agg-phase-strategy", "TWO_PHASE").setLocalTimeZone(ZoneOffset.UTC);
        sql.executeSql("""
            CREATE TABLE traffic (
              ts BIGINT, phone STRING, up_packets BIGINT, down_packets BIGINT, up_bytes BIGINT, down_bytes BIGINT,
              t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t - INTERVAL '5' SECOND)
            WITH ('connector'='kafka', 'properties.bootstrap.servers'='%s', 'topic'='%s', 'format'='json',
              'properties.max.poll.records'='5000',
              'scan.startup.mode'='earliest-offset', 'scan.bounded.mode'='latest-offset')
            """.formatted(args[0], args[1]));
        sql.executeSql("""
            CREATE TABLE results (
              type STRING, `start` TIMESTAMP(3), `end` TIMESTAMP(3), subscriber STRING, up_bytes BIGINT,
              down_bytes BIGINT, total_bytes BIGINT, up_packets BIGINT, down_packets BIGINT, records BIGINT)
            WITH ('connector'='kafka', 'properties.bootstrap.servers'='%s', 'topic'='%s',
              'key.format'='raw', 'key.fields'='subscriber', 'value.format'='json',
              'sink.delivery-guarantee'='exactly-once', 'sink.transactional-id-prefix'='%2$s',
              'properties.transaction.timeout.ms'='600000', 'properties.compression.type'='lz4',
              'properties.batch.size'='262144', 'properties.linger.ms'='20')
            """.formatted(args[0], args[2]));
        sql.executeSql("""
            INSERT INTO results
            SELECT 'usage', window_start, window_end, phone, SUM(up_bytes), SUM(down_bytes),
              SUM(up_bytes) + SUM(down_bytes), SUM(up_packets), SUM(down_packets), COUNT(*)
            FROM TABLE(TUMBLE(TABLE traffic, DESCRIPTOR(t), INTERVAL '1' MINUTE))
            GROUP BY window_start, window_end, phone
            """).await();
    }
}
