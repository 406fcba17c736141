import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.CopyableValue;
import org.apache.flink.types.StringValue;

/** One record or one sum. It is parsed with Jackson's streaming API, and serializes itself to spare Flink reflection. */
public class Usage implements CopyableValue<Usage> {
    private static final long serialVersionUID = 1;
    private static final JsonFactory JSON = new JsonFactory();
    static final long MINUTE = 60_000;

    String phone = "";
    long ts, upPackets, downPackets, up, down, records;

    static Usage parse(byte[] bytes) {
        return parse(bytes, 0, bytes.length);
    }

    static Usage parse(byte[] bytes, int from, int to) {
        Usage u = new Usage();
        u.records = 1;
        try (JsonParser p = JSON.createParser(bytes, from, to - from)) {
            p.nextToken();
            for (String name; (name = p.nextFieldName()) != null; ) {
                p.nextToken();
                switch (name) {
                    case "ts" -> u.ts = p.getLongValue();
                    case "phone" -> u.phone = p.getText();
                    case "up_packets" -> u.upPackets = p.getLongValue();
                    case "down_packets" -> u.downPackets = p.getLongValue();
                    case "up_bytes" -> u.up = p.getLongValue();
                    case "down_bytes" -> u.down = p.getLongValue();
                    default -> p.skipChildren();
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return u;
    }

    Usage add(Usage other) {
        phone = other.phone;
        upPackets += other.upPackets;
        downPackets += other.downPackets;
        up += other.up;
        down += other.down;
        records += other.records;
        return this;
    }

    byte[] row(long start) {
        return ("{\"type\":\"usage\",\"start\":" + start + ",\"end\":" + (start + MINUTE)
            + ",\"subscriber\":\"" + phone + "\",\"up_bytes\":" + up + ",\"down_bytes\":" + down
            + ",\"total_bytes\":" + (up + down) + ",\"up_packets\":" + upPackets + ",\"down_packets\":" + downPackets
            + ",\"records\":" + records + "}").getBytes(StandardCharsets.UTF_8);
    }

    // For Kafka Streams.

    byte[] pack() {
        byte[] key = phone.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(48 + key.length).putLong(ts).putLong(upPackets).putLong(downPackets)
            .putLong(up).putLong(down).putLong(records).put(key).array();
    }

    static Usage unpack(byte[] bytes) {
        ByteBuffer b = ByteBuffer.wrap(bytes);
        Usage u = new Usage();
        u.ts = b.getLong();
        u.upPackets = b.getLong();
        u.downPackets = b.getLong();
        u.up = b.getLong();
        u.down = b.getLong();
        u.records = b.getLong();
        u.phone = new String(bytes, 48, bytes.length - 48, StandardCharsets.UTF_8);
        return u;
    }

    // For Flink.

    @Override
    public void write(DataOutputView out) throws IOException {
        StringValue.writeString(phone, out);
        out.writeLong(ts);
        out.writeLong(upPackets);
        out.writeLong(downPackets);
        out.writeLong(up);
        out.writeLong(down);
        out.writeLong(records);
    }

    @Override
    public void read(DataInputView in) throws IOException {
        phone = StringValue.readString(in);
        ts = in.readLong();
        upPackets = in.readLong();
        downPackets = in.readLong();
        up = in.readLong();
        down = in.readLong();
        records = in.readLong();
    }

    @Override
    public int getBinaryLength() {
        return -1;
    }

    @Override
    public void copyTo(Usage target) {
        target.upPackets = target.downPackets = target.up = target.down = target.records = 0;
        target.add(this).ts = ts;
    }

    @Override
    public Usage copy() {
        Usage copy = new Usage();
        copyTo(copy);
        return copy;
    }

    @Override
    public void copy(DataInputView source, DataOutputView target) throws IOException {
        StringValue.copyString(source, target);
        target.write(source, 48);
    }
}
