AWSTemplateFormatVersion: "2010-09-09"
Description: Runs each try that Leeward sends to one queue as a Fargate task of its own

Parameters:
  LeewardStack:
    Type: String
    Default: leeward
  Queue:
    Type: String
    Default: fargate
    AllowedPattern: "[A-Za-z0-9_-]+"
    Description: What tasks give as queue=, or the main stack has as LongTaskQueue.
  Image:
    Type: String
    Description: The URI of an image built from infra/Dockerfile with --target fargate.
  Architecture:
    Type: String
    Default: X86_64
    AllowedValues: [X86_64, ARM64]
    Description: The same as the main stack's.
  Cpu:
    Type: String
    Default: "1024"
  Memory:
    Type: String
    Default: "4096"
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
  AssignPublicIp:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With a public address, a task needs no NAT gateway.

Resources:
  Launches:
    Type: AWS::SQS::Queue
    Properties:
      # Leeward finds the queue by this name.
      QueueName: !Sub ${LeewardStack}-tasks-${Queue}
      SqsManagedSseEnabled: true
      # The engine sends a launch again until it has started, so old ones are of no use.
      MessageRetentionPeriod: 600

  Cluster:
    Type: AWS::ECS::Cluster

  Definition:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: !Ref Cpu
      Memory: !Ref Memory
      RuntimePlatform: {CpuArchitecture: !Ref Architecture, OperatingSystemFamily: LINUX}
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      TaskRoleArn: !GetAtt WorkerRole.Arn
      ContainerDefinitions:
        - Name: worker
          Image: !Ref Image
          Command: [--queue, !Ref Queue]
          Environment: [{Name: LEEWARD_STACK, Value: !Ref LeewardStack}]
          LinuxParameters: {InitProcessEnabled: true}
          StopTimeout: 120
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-group: !Sub /leeward/${LeewardStack}
              awslogs-region: !Ref AWS::Region
              awslogs-stream-prefix: fargate

  Pipe:
    Type: AWS::Pipes::Pipe
    Properties:
      RoleArn: !GetAtt PipeRole.Arn
      Source: !GetAtt Launches.Arn
      SourceParameters: {SqsQueueParameters: {BatchSize: 1}}
      Target: !GetAtt Cluster.Arn
      TargetParameters:
        EcsTaskParameters:
          TaskDefinitionArn: !Ref Definition
          LaunchType: FARGATE
          TaskCount: 1
          NetworkConfiguration:
            AwsvpcConfiguration:
              Subnets: !Ref SubnetIds
              SecurityGroups: !Ref SecurityGroupIds
              AssignPublicIp: !Ref AssignPublicIp
          Overrides:
            ContainerOverrides:
              - Name: worker
                # The message is the name of the launch in the stack's bucket.
                Environment: [{Name: LEEWARD_LAUNCH, Value: $.body}]

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns:
        - Fn::ImportValue: !Sub ${LeewardStack}-EnginePolicy
        - Fn::ImportValue: !Sub ${LeewardStack}-WorkerPolicy

  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy"]

  PipeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: pipes.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      Policies:
        - PolicyName: launch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Launches.Arn
              - Effect: Allow
                Action: ecs:RunTask
                Resource: !Ref Definition
              - Effect: Allow
                Action: iam:PassRole
                Resource: [!GetAtt WorkerRole.Arn, !GetAtt ExecutionRole.Arn]
