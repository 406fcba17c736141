import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Properties;
import java.util.concurrent.atomic.LongAdder;
import java.util.zip.CRC32;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.Stores;

/**
 * Streams BROKERS IN OUT RECORDS: one-minute sums, exactly once, in a cached in-memory store. No running sums, no top
 * list. Once every record is summed it prints its seconds and its store's digest (see digest.rs); no window has closed.
 */
public class Streams {
    public static void main(String[] args) throws InterruptedException {
        Serde<Usage> packed = Serdes.serdeFrom((topic, u) -> u.pack(), (topic, bytes) -> Usage.unpack(bytes));
        Serde<Usage> json = Serdes.serdeFrom((topic, u) -> u.pack(), (topic, bytes) -> Usage.parse(bytes));
        // Repartitioning mixes the partitions' clocks, so with less grace than the whole span a replay loses records.
        Duration size = Duration.ofMillis(Usage.MINUTE), grace = Duration.ofMinutes(10);
        var store = Stores.inMemoryWindowStore("sums", size.plus(grace), size, false);
        var summed = new LongAdder();

        var builder = new StreamsBuilder();
        builder.stream(args[1], Consumed.with(Serdes.String(), json)
                .withTimestampExtractor((record, last) -> ((Usage) record.value()).ts))
            .groupBy((key, u) -> u.phone, Grouped.with(Serdes.String(), packed))
            .windowedBy(TimeWindows.ofSizeAndGrace(size, grace))
            .aggregate(Usage::new, (phone, u, sum) -> {
                summed.increment();
                return sum.add(u);
            }, Materialized.<String, Usage>as(store).withKeySerde(Serdes.String()).withValueSerde(packed))
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
            .toStream().map((window, u) -> KeyValue.pair(window.key(), u.row(window.window().start())))
            .to(args[2], Produced.with(Serdes.String(), Serdes.ByteArray()));

        var settings = new Properties();
        settings.put("application.id", args[2]);
        settings.put("bootstrap.servers", args[0]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("num.stream.threads", "2");
        settings.put("commit.interval.ms", "10000");
        settings.put("statestore.cache.max.bytes", 1L << 30);
        settings.put("producer.compression.type", "lz4");
        settings.put("producer.batch.size", "262144");
        settings.put("producer.transaction.timeout.ms", "120000");
        settings.put("consumer.max.poll.records", "5000");
        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.start();
            while (summed.sum() < Long.parseLong(args[3]) && !streams.state().hasStartedOrFinishedShuttingDown()) {
                Thread.sleep(100);
            }
            double seconds = ManagementFactory.getRuntimeMXBean().getUptime() / 1e3;
            System.out.println(seconds + " " + digest(streams));
        }
    }

    static String digest(KafkaStreams streams) {
        var query = StoreQueryParameters.fromNameAndType("sums", QueryableStoreTypes.<String, Usage>windowStore());
        long[] digest = new long[5];
        try (var entries = streams.store(query).all()) {
            entries.forEachRemaining(entry -> {
                var weight = new CRC32();
                weight.update((entry.key.window().start() + "/" + entry.key.key()).getBytes(StandardCharsets.UTF_8));
                Usage u = entry.value;
                long[] sums = {u.up, u.down, u.upPackets, u.downPackets, u.records};
                Arrays.setAll(digest, i -> digest[i] + weight.getValue() * sums[i]);
            });
        }
        return String.join("-", Arrays.stream(digest).mapToObj(Long::toUnsignedString).toList());
    }
}
