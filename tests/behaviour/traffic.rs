//! How much passes between the controller and its hosts.

use alongside::{Array, Traffic, partition};
use testkit::Rig;

use crate::samples::{counter, function, on_square, promising, ramp, replicated};

/// Enough float32s that no shard of them rides along with a reply.
const LARGE: usize = 1 << 16;
const LARGE_BYTES: u64 = 4 * LARGE as u64;

/// The messages sent, and the array bytes sent and received, while `act` runs.
fn moved<T>(rig: &Rig, act: impl FnOnce() -> T) -> (T, [u64; 3]) {
    let counts = |it: Traffic| [it.messages_sent, it.array_bytes_sent, it.array_bytes_received];
    let before = counts(rig.traffic());
    let result = act();
    let after = counts(rig.traffic());
    (result, [0, 1, 2].map(|nth| after[nth] - before[nth]))
}

#[test]
fn reading_an_array_replicated_8_times_moves_one_copy_and_a_second_read_none() {
    let rig = Rig::new(8);
    let x = rig.put(ramp(&[LARGE]), replicated(&rig)).unwrap();
    let (first, traffic) = moved(&rig, || x.read().unwrap());
    assert_eq!((&first, traffic), (&ramp(&[LARGE]), [1, 0, LARGE_BYTES]));
    let again = moved(&rig, || (x.clone().read().unwrap(), x.shards()[7].data().unwrap()));
    assert_eq!(again, ((first.clone(), first), [0, 0, 0]));
}

#[test]
fn reading_fetches_only_the_distinct_shards_that_it_lacks() {
    let rig = Rig::new(4);
    let x = rig.put(ramp(&[LARGE]), on_square(partition!["x"])).unwrap();
    assert_eq!(moved(&rig, || x.shards()[1].data().unwrap()).1, [1, 0, LARGE_BYTES / 2]);
    assert_eq!(moved(&rig, || x.read().unwrap()), (ramp(&[LARGE]), [1, 0, LARGE_BYTES / 2]));
}

#[test]
fn a_chain_of_calls_moves_no_array_data() {
    let rig = Rig::new(4);
    let scale = function(&rig, "scale");
    for (length, scale) in [(4, promising(&scale)), (LARGE, scale)] {
        let x = rig.put(ramp(&[length]), on_square(partition![("x", "y")])).unwrap();
        let negate = |x: Array, _| scale.call((x, -1.0)).wait().unwrap();
        let (last, [_, sent, received]) = moved(&rig, || (0..4).fold(x, negate));
        assert_eq!((sent, received), (0, 0));
        assert_eq!(last.read().unwrap(), ramp(&[length]));
    }
}

#[test]
fn a_small_result_is_read_without_a_second_trip() {
    let rig = Rig::new(4);
    let (x, scale) = (rig.put(ramp(&[4]), replicated(&rig)).unwrap(), function(&rig, "scale"));
    let (y, [.., received]) = moved(&rig, || scale.call::<Array>((&x, 1.0)).wait().unwrap());
    assert_eq!(received, 16);
    assert_eq!(moved(&rig, || y.read().unwrap()), (ramp(&[4]), [0, 0, 0]));
}

#[test]
fn a_component_is_sent_once() {
    let rig = Rig::new(1);
    let _loaded = counter(&rig, 0);
    assert_eq!(moved(&rig, || rig.guest("counter")).1, [0, 0, 0]);
}
