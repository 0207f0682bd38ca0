//! The layouts of the messages, and of the calls, values and failures in them.
//!
//! What has no note is version 1, and must never change.

use alongside_arrays::Tensor;

use super::layout::{cases, fields, wrappers};
use super::{DecodeError, Decoder, EncodeError, Encoder, Wire};
use crate::{
    Arguments, ArrayId, Binding, Blueprint, Call, CallId, Census, ComponentId, DeviceTiming,
    Directory, ErrorKind, Fault, Gpu, Hello, InstanceInfo, Layout, Like, Limits, Notice, Operand,
    Options, OutputLine, Piece, Produced, Progress, Rank, Request, Response, Returned,
    StoreDirectory, Stream, Target, Timing, ToController, ToHost, Token, Uid, Value, Welcome,
};

wrappers!(CallId, ComponentId, Token, Uid);

// Admission.
fields! {
    Hello { token, lease }
    Welcome { host, devices, limits, lease }
    Gpu { ordinal, name, uuid, pci_bus_id, numa_node }
    Limits {
        instances, guest_memory_bytes, array_memory_bytes, component_bytes, message_bytes,
        list_items, nesting,
    }
}

// From a controller.
cases! {
    ToHost {
        0 => Open(first_device),
        1 => Request(number, request),
        2 => Notice(notice),
    }
    Request {
        0 => Load(id, bytes),
        1 => Call(call),
        2 => Remove(uid, devices),
        3 => Put(id, pieces),
        4 => Read(id, devices),
        5 => Census,
        6 => Close,
        7 => Bind(id, binding) [needs V2, Binding::FEATURE],
        8 => TimedCall(call) [since V2, else 1],
        9 => Clock [needs V2, "tracing"],
    }
    Notice {
        0 => Cancel(id),
        1 => Delete(id, devices),
        2 => Unload(id),
    }
    ArrayId {
        0 => Put(number),
        1 => Result(call, index),
    }
    Operand {
        0 => Array(id, layout),
        1 => Whole(tensor),
        2 => Own(index, tensor),
        3 => Elsewhere,
    }
}

fields! {
    Binding { image, exports, program }
    Piece { tensor, devices }
    Call {
        id, uid, blueprint, function, arguments, targets, promised, ride_along_bytes,
        fork [needs V2, "forking an object"],
    }
    Target { device, rank, construct, reported }
    Rank { index, count }
    Blueprint { component, constructor, arguments, options }
    Options {
        timeout, memory_limit_bytes, directories, environment, restart, fresh,
        write_quota_bytes [needs V2, "a quota on a writable directory"],
        scratch_bytes [needs V2, "the option `scratch`"],
        store_directories [needs V2, "a directory in an object store"],
        http_origins [needs V2, "the option `http`"],
    }
    Directory { path, writable }
    StoreDirectory { url, writable }
    Arguments { values, operands }
    Layout { shape, sharding, weak_type }
}

// From a host.
cases! {
    ToController {
        0 => Response(number, response),
        1 => Output(line),
        2 => Goodbye(reason),
    }
    Response {
        0 => Failed(fault),
        1 => Done,
        2 => Loaded(exports),
        3 => Outcomes(outcomes),
        4 => Shards(shards),
        5 => Census(census),
        6 => Timed(outcomes, timing) [needs V2, "tracing"],
    }
    Like {
        0 => Nothing,
        1 => Whole,
        2 => Array { sharding, weak_type },
    }
    ErrorKind {
        0 => InvalidComponent,
        1 => InvalidArgument,
        2 => InvalidResult,
        3 => GuestError,
        4 => Trap,
        5 => Timeout,
        6 => Cancelled,
        7 => OutOfMemory,
        8 => Poisoned,
        9 => Deleted,
        10 => Denied,
        11 => Limit,
        12 => HostLost,
    }
    Progress {
        0 => NeverStarted,
        1 => Failed,
        2 => Finished,
    }
    Stream {
        0 => Stdout,
        1 => Stderr,
    }
}

fields! {
    Returned { value, tensors }
    Produced { dtype, shape, like, checksum, data }
    Fault { kind, message, progress, poisoned, in_constructor, backtrace, value }
    OutputLine { device, uid, stream, text }
    Census {
        instances, store_entries, shards, calls, components, guest_memory_bytes, array_memory_bytes,
    }
    InstanceInfo { device, uid, class, memory_bytes }
    Timing { clock, arrived, answered, devices }
    DeviceTiming { constructing, running, ended }
}

// Both ways.
cases! {
    Value {
        0 => Unit,
        1 => Bool(value),
        2 => Signed(value),
        3 => Unsigned(value),
        4 => F32(value),
        5 => F64(value),
        6 => Char(value),
        7 => String(text),
        8 => Packed(bytes),
        9 => Items(items),
        10 => Case(index, payload),
        11 => Flags(bits),
        12 => Tensor(index),
        13 => Mesh(mesh),
        14 => Sharding(sharding),
        15 => PerDevice(values),
    }
}

/// A case's payload. It is not an item, because a controller does not count an empty one.
impl Wire for Box<Value> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        Value::encode(self, encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.boxed()
    }
}

/// The `err` in a fault.
impl Wire for Box<(Value, Vec<Tensor>)> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        (**self).encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.boxed()
    }
}
