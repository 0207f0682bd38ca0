//! Messages as a correct controller would send them, for tests to spoil.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use alongside::{Device, DeviceList, Sharding, Spec};
use alongside_protocol::{
    Arguments, ArrayId, Blueprint, Call, CallId, ComponentId, Exports, Layout, Operand, Options,
    Piece, Rank, Request, Response, Target, Uid, Value,
};
use testkit::fixture;

use crate::peer::Peer;
use crate::served::pattern;

pub(crate) const DEVICES: [Device; 2] = [Device::new(0), Device::new(1)];

/// A guest that has been loaded, with the numbers of one of its functions and its constructor.
pub(crate) struct Loaded {
    component: ComponentId,
    constructor: Option<usize>,
    function: usize,
}

impl Loaded {
    /// `function` is a free one, or else a method of the guest's first class.
    pub(crate) fn new(peer: &mut Peer, id: u64, guest: &str, function: &str) -> Self {
        let component = ComponentId(id);
        let load = Request::Load(component, fs::read(fixture(guest)).unwrap().into());
        let Response::Loaded(exports) = peer.ask(load) else { panic!("{guest} does not load") };
        Self::of(component, &exports, function)
    }

    pub(crate) fn of(component: ComponentId, exports: &Exports, function: &str) -> Self {
        if let Some(free) = exports.functions.iter().find(|it| it.name == function) {
            return Self { component, constructor: None, function: free.index };
        }
        let class = &exports.classes[0];
        let method = class.methods.iter().find(|it| it.name == function).unwrap();
        let constructor = class.constructor.as_ref().map(|it| it.index);
        Self { component, constructor, function: method.index }
    }

    /// The first call on both devices, of a new object whose uid is the call's id.
    pub(crate) fn call(&self, id: u64, constructor: Vec<Value>, arguments: Arguments) -> Call {
        let blueprint = Blueprint {
            component: self.component,
            constructor: self.constructor,
            arguments: Arc::new(plain(constructor)),
            options: Arc::new(Options {
                timeout: Some(Duration::from_secs(3600)),
                ..Options::default()
            }),
        };
        let target = |(index, device)| {
            let rank = Rank { index, count: DEVICES.len() };
            Target { device, rank, construct: Some(rank), reported: None }
        };
        Call {
            id: CallId(id),
            uid: Uid(id),
            blueprint: Some(Arc::new(blueprint)),
            function: self.function,
            arguments: Arc::new(arguments),
            targets: DEVICES.into_iter().enumerate().map(target).collect(),
            promised: None,
            ride_along_bytes: 1024,
            fork: None,
        }
    }

    /// The counter's `add(1)`, from 5.
    pub(crate) fn add(&self, id: u64) -> Call {
        self.call(id, vec![Value::Signed(5)], plain(vec![Value::Signed(1)]))
    }

    /// `copy` of an array like those of [`put`], whose result is promised.
    pub(crate) fn copy(&self, id: u64, array: ArrayId) -> Call {
        let (whole, sharding) = (pattern(8), Sharding::split(DeviceList::new(DEVICES).unwrap()));
        let spec = Spec::new(whole.dtype(), whole.shape().clone()).with_sharding(sharding.clone());
        let layout = Layout { shape: whole.shape().clone(), sharding, weak_type: false };
        let operands = vec![Operand::Array(array, Arc::new(layout))];
        let call =
            self.call(id, Vec::new(), Arguments { values: vec![Value::Tensor(0)], operands });
        Call { promised: Some([spec.unwrap()].into()), ..call }
    }
}

pub(crate) fn plain(values: Vec<Value>) -> Arguments {
    Arguments { values, operands: Vec::new() }
}

/// Four bytes for each of `devices`.
pub(crate) fn put(id: ArrayId, devices: &[Device]) -> Request {
    Request::Put(id, vec![Piece { tensor: pattern(4), devices: devices.to_vec() }])
}
