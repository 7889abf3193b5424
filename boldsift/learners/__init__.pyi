from .battery import OneClassBattery as OneClassBattery
from .battery import class_table as class_table
from .compression import CompressionNetwork as CompressionNetwork
from .one_class import OneClassSVM as OneClassSVM
