from build_support.wheels.report import BadWheelError as BadWheelError
