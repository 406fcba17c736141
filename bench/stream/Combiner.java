import java.util.HashMap;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Adds up each minute's records before the shuffle, which the DataStream API does not do by itself.
 * It hands everything on before a checkpoint, and before a watermark that would close the window, so it needs no state.
 */
public class Combiner extends AbstractStreamOperator<Usage> implements OneInputStreamOperator<Usage, Usage> {
    private static final long serialVersionUID = 1;
    private final HashMap<Long, HashMap<String, Usage>> minutes = new HashMap<>();

    @Override
    public void processElement(StreamRecord<Usage> element) {
        Usage record = element.getValue();
        long last = record.ts - record.ts % Usage.MINUTE + Usage.MINUTE - 1;
        minutes.computeIfAbsent(last, key -> new HashMap<>()).merge(record.phone, record, Usage::add);
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
        flush(watermark.getTimestamp());
        super.processWatermark(watermark);
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
        flush(Long.MAX_VALUE);
    }

    @Override
    public void finish() {
        flush(Long.MAX_VALUE);
    }

    private void flush(long until) {
        minutes.forEach((last, sums) -> {
            if (last <= until) {
                sums.values().forEach(sum -> output.collect(new StreamRecord<>(sum, last)));
            }
        });
        minutes.keySet().removeIf(last -> last <= until);
    }
}
