import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * FlinkStream BROKERS IN OUT CHECKPOINT_SECONDS plain|combine|lines:
 * one-minute usage rows and running sums, exactly once, with heap state. No top list.
 * With `lines`, a message may hold several records, and bad ones are dropped.
 */
public class FlinkStream {
    static StreamExecutionEnvironment environment(String checkpointSeconds) throws IOException {
        return StreamExecutionEnvironment.getExecutionEnvironment(Configuration.fromMap(Map.of(
            "execution.checkpointing.interval", checkpointSeconds + "s",
            "execution.checkpointing.dir", Files.createTempDirectory("flink").toUri().toString(),
            "pipeline.object-reuse", "true",
            "restart-strategy.type", "none",
            "taskmanager.memory.managed.size", "1g",
            "parallelism.default", "2",
            "rest.bind-address", "127.0.0.1",
            "jobmanager.bind-host", "127.0.0.1",
            "taskmanager.bind-host", "127.0.0.1")));
    }

    static class Parse extends AbstractDeserializationSchema<Usage> {
        private static final long serialVersionUID = 1;

        @Override
        public Usage deserialize(byte[] bytes) {
            return Usage.parse(bytes);
        }
    }

    static class ParseLines extends Parse {
        private static final long serialVersionUID = 1;

        @Override
        public void deserialize(byte[] bytes, Collector<Usage> out) {
            for (int from = 0, to = 0; from < bytes.length; from = ++to) {
                while (to < bytes.length && bytes[to] != '\n') {
                    to++;
                }
                try {
                    out.collect(Usage.parse(bytes, from, to));
                } catch (UncheckedIOException bad) {
                    continue;
                }
            }
        }
    }

    static class Close extends ProcessWindowFunction<Usage, Usage, String, TimeWindow> {
        private static final long serialVersionUID = 1;
        private final ValueStateDescriptor<Usage> running = new ValueStateDescriptor<>("running", Usage.class);

        @Override
        public void process(String phone, Context context, Iterable<Usage> sums, Collector<Usage> out)
                throws IOException {
            Usage sum = sums.iterator().next();
            ValueState<Usage> state = context.globalState().getState(running);
            Usage total = state.value();
            state.update((total == null ? new Usage() : total).add(sum));
            sum.ts = context.window().getStart();
            out.collect(sum);
        }
    }

    public static void main(String[] args) throws Exception {
        String brokers = args[0], in = args[1], out = args[2];
        var source = KafkaSource.<Usage>builder()
            .setBootstrapServers(brokers).setTopics(in).setGroupId(out)
            .setStartingOffsets(OffsetsInitializer.earliest()).setBounded(OffsetsInitializer.latest())
            .setProperty("max.poll.records", "5000")
            .setValueOnlyDeserializer(args[4].equals("lines") ? new ParseLines() : new Parse())
            .build();
        KafkaRecordSerializationSchema<Usage> row =
            (u, context, ts) -> new ProducerRecord<>(out, u.phone.getBytes(StandardCharsets.UTF_8), u.row(u.ts));
        var sink = KafkaSink.<Usage>builder()
            .setBootstrapServers(brokers)
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(out)
            .setProperty("transaction.timeout.ms", "600000").setProperty("compression.type", "lz4")
            .setProperty("batch.size", "262144").setProperty("linger.ms", "20")
            .setRecordSerializer(row)
            .build();
        var watermarks = WatermarkStrategy.<Usage>forBoundedOutOfOrderness(Duration.ofSeconds(5))
            .withTimestampAssigner((u, ts) -> u.ts);

        DataStream<Usage> records = environment(args[3]).fromSource(source, watermarks, "traffic");
        if (args[4].equals("combine")) {
            records = records.transform("combine", records.getType(), new Combiner());
        }
        records.keyBy(u -> u.phone, Types.STRING)
            .window(TumblingEventTimeWindows.of(Duration.ofMillis(Usage.MINUTE)))
            .reduce(Usage::add, new Close())
            .sinkTo(sink);
        records.getExecutionEnvironment().execute();
    }
}
