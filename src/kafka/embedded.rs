//! librdkafka's in-memory broker, for the demo. It keeps 5 MiB a partition, and neither fences nor hides transactions.
#![allow(unsafe_code)]

use std::time::Duration;

use rdkafka::error::KafkaResult;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, bindings as c};

/// One broker on a loopback port, which lives inside a producer that writes to it.
pub struct Embedded(BaseProducer);

impl Embedded {
    /// With these topics, and this many partitions in each.
    pub fn start(topics: &[(&str, i32)]) -> KafkaResult<Self> {
        let broker = Self(ClientConfig::new().set("test.mock.num.brokers", "1").create()?);
        for (topic, partitions) in topics {
            broker.cluster().create_topic(topic, *partitions, 1)?;
        }
        // The rdkafka crate has no safe call for these. Without a controller no topic can be described, and by default
        // a group's first member waits 3 s.
        // SAFETY: the property above gives the client a cluster, which lives as long as it does. Both calls lock it.
        unsafe {
            let cluster = c::rd_kafka_handle_mock_cluster(broker.0.client().native_ptr());
            c::rd_kafka_mock_set_controller_id(cluster, 1);
            c::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 0);
        }
        Ok(broker)
    }

    fn cluster(&self) -> MockCluster<'_, DefaultProducerContext> {
        self.0.client().mock_cluster().expect("the client was made with a cluster")
    }

    pub fn address(&self) -> String {
        self.cluster().bootstrap_servers()
    }

    pub fn send(&self, topic: &str, partition: i32, value: &[u8]) -> KafkaResult<()> {
        self.0.poll(Duration::ZERO);
        self.0.send(BaseRecord::<(), _>::to(topic).partition(partition).payload(value)).map_err(|(error, _)| error)
    }
}
